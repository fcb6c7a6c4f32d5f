"""What people do: coming and going, gestures, zones and tells."""

from bonecast.events.log import with_events
from bonecast.events.zones import Zone, Zones, read_zones, write_zones, zones_as_toml
from bonecast.scene.scene import Event

__all__ = ["Event", "Zone", "Zones", "read_zones", "with_events", "write_zones", "zones_as_toml"]
