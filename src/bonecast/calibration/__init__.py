"""Where a rig's cameras stand, and how their clocks differ, found from the people in view."""
