"""Learn the body model from the simulator's dressed people and their poses."""

import numpy as np

from bonecast.geometry import rotations as q
from bonecast.geometry.rigid import nearest_rotation
from bonecast.kinematics import armature
from bonecast.kinematics.body_model import SHAPE_COUNT, BodyModel, rotation_vectors
from bonecast.train.synth import postures
from bonecast.train.synth.assets import Assets
from bonecast.train.synth.bodies import Bodies
from bonecast.train.synth.figures import KINDS, dress
from bonecast.train.synth.poses import PoseSampler

_OUTFITS = 5  # for each body
_PROPORTIONS = 0.04
"""The deviation in each kind of segment's length, since real people vary more than Anny's do."""
_GIRTHS = 0.004  # metres, likewise
_SAMPLE_SPACING = 0.028  # metres. Higher makes a fit quicker, and coarser
_CAPTURED = 0.7  # the share of poses that are from motion capture
_RARE = 0.002  # the share of poses that are beyond each limit
_SLACK = 0.03  # radians of deviation that every turn has, whatever the others are
_KIND_OF = np.unique(KINDS, return_inverse=True)[1]


def learn_body(assets: Assets, seed: int, poses: int = 10_000) -> BodyModel:
    rng, bodies = np.random.default_rng(seed), assets.bodies
    indices = np.repeat(np.arange(len(bodies.vertices)), _OUTFITS)
    people = np.array([_person(rng, bodies, index) for index in indices.tolist()])
    mean = people.mean(axis=0)
    corners = mean[-len(bodies.weights) :][bodies.faces]
    areas = np.linalg.norm(np.cross(*np.diff(corners, axis=1).swapaxes(0, 1)), axis=1)
    # Each point counts by the skin around it, so that the finely meshed face does not prevail.
    around = np.bincount(bodies.faces.ravel(), np.repeat(areas, 3), len(bodies.weights))
    shares = np.concatenate([np.full(len(mean) - len(around), 4 * around.max()), around])
    spread = (people - mean).reshape(len(people), -1).astype(np.float32)
    weighted = spread * np.sqrt(np.repeat(shares, 3), dtype=np.float32)
    scores = np.linalg.eigh(weighted @ weighted.T)[1][:, : -SHAPE_COUNT - 1 : -1]
    basis = spread.T @ scores / np.sqrt(len(people))
    return BodyModel(
        mean.astype(np.float32),
        basis.reshape(-1, 3, SHAPE_COUNT).astype(np.float32),
        bodies.weights,
        nearest_rotation(bodies.straighten.mean(axis=0)),
        bodies.faces,
        bodies.face_parts,
        _spread_out(corners.mean(axis=1), areas),
        *_pose_prior(rng, PoseSampler(assets.poses, assets.pose_shares), poses),
    )


def _person(rng: np.random.Generator, bodies: Bodies, index: int) -> np.ndarray:
    """The points of one body in random clothes, with its proportions varied."""
    heads, weights = bodies.heads[index], bodies.weights
    girths = weights @ rng.normal(0, _GIRTHS, _KIND_OF.max() + 1)[_KIND_OF]
    vertices = dress(rng, bodies, index) + girths[:, None] * bodies.normals[index]
    points = np.vstack([bodies.joints[index], heads, vertices])
    rigid = np.eye(len(heads))
    weights = np.vstack([rigid[armature.JOINT_SEGMENTS], rigid, weights])
    # Each segment grows along the way to its first child, and takes its children with it.
    growth = rng.normal(0, _PROPORTIONS, _KIND_OF.max() + 1)[_KIND_OF]
    shifts, moves = np.zeros_like(heads), np.zeros_like(points)
    for segment, head in enumerate(heads):
        children = np.flatnonzero(segment == armature.PARENTS)
        if len(children) and segment:
            along = q.unit(heads[children[0]] - head)
            stretch = growth[segment] * np.outer(along, along)
        else:
            stretch = growth[segment] * np.eye(3)
        shifts[children] = shifts[segment] + (heads[children] - head) @ stretch
        moves += weights[:, segment, None] * (shifts[segment] + (points - head) @ stretch)
    return (points + moves - heads[0]) * rng.normal(1, 0.025) * rng.normal(1, (0.04, 0.0, 0.05))


def _spread_out(centres: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Faces whose centres keep their distance, the largest first."""
    kept, is_free = [], np.ones(len(centres), bool)
    for face in np.argsort(-areas, kind="stable"):
        if is_free[face]:
            kept.append(face)
            is_free &= np.linalg.norm(centres - centres[face], axis=1) > _SAMPLE_SPACING
    return np.sort(kept).astype(np.int32)


def _pose_prior(
    rng: np.random.Generator, sampler: PoseSampler, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A model's `usual`, `precision` and `limits`. The pelvis may turn any way."""
    made = list(postures.MAKERS)
    kinds = ("captured" if rng.random() < _CAPTURED else rng.choice(made) for _ in range(count))
    poses = np.array([sampler.draw_lively(rng, str(kind)) for kind in kinds])
    poses = np.concatenate([poses, q.mirror_matrix(poses[:, armature.MIRROR])])
    poses[:, 0] = np.eye(3)
    # Some captures have an elbow that bends backwards, or a head or a hand that is upside down.
    bends = poses[:, [arm[2] for arm in armature.ARMS], 2, 0] * (1, -1)
    ends = [armature.INDEX["head"], *(arm[3] for arm in armature.ARMS)]
    is_sound = (bends > -0.2).all(axis=1) & (np.linalg.trace(poses[:, ends]) > -0.2).all(axis=1)
    poses = poses[is_sound]
    usual = nearest_rotation(poses.mean(axis=0))
    for _ in range(3):  # to where the rotation vectors' mean is zero
        turns = rotation_vectors(usual.swapaxes(1, 2) @ poses)
        usual = usual @ q.matrix_from_vectors(turns.mean(axis=0))
    turns = turns.reshape(len(poses), -1)
    precision = np.linalg.inv(np.cov(turns.T) + _SLACK**2 * np.eye(turns.shape[1]))
    precision[:3] = precision[:, :3] = 0
    limits = np.quantile(turns, [_RARE, 1 - _RARE], axis=0)
    limits[:, :3] = [[-np.inf], [np.inf]]
    return usual, precision, limits
