"""The decision forest: from a depth frame to body parts and votes for joints."""
