"""What a sensor sees of a surface. These are the wire's classes, which a line has without this
library, so a scan is sent and received as it is."""

from varisource_schemas.views import Cloud, DepthFrame, HeightMap, Intrinsics, View

__all__ = ["Cloud", "DepthFrame", "HeightMap", "Intrinsics", "View"]
