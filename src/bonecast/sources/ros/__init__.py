"""ROS 1 bags, ROS 2 databases and MCAP files, which RealSense cameras also record."""
