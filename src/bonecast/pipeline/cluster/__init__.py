"""Work on a Dask cluster. Importing this needs the `cluster` extra."""

from importlib.util import find_spec

from bonecast.system.errors import BonecastError

if find_spec("distributed") is None:
    raise BonecastError(
        'a cluster needs the cluster extra; in the Bonecast folder, pip install ".[cluster]"'
    )
