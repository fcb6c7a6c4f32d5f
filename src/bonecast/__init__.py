"""3D skeletons from any depth camera, on a plain CPU."""
