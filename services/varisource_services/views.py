"""Between the library's views and the wire's, which a line installs without the library."""

from varisource import views as ours
from varisource_schemas import views as wire


def from_wire(view: wire.View) -> ours.View:
    if isinstance(view, wire.DepthFrame):
        return ours.DepthFrame(view.depth, view.intrinsics, view.metres, view.pose)
    if isinstance(view, wire.Cloud):
        return ours.Cloud(view.xyz, view.metres, view.pose, view.faces)
    return ours.HeightMap(view.z, view.x, view.y, view.metres, view.pose)


def to_wire(view: ours.View) -> wire.View:
    if isinstance(view, ours.DepthFrame):
        return wire.DepthFrame(view.depth, view.intrinsics, view.metres, view.pose)
    if isinstance(view, ours.Cloud):
        return wire.Cloud(view.xyz, view.metres, view.pose, view.faces)
    return wire.HeightMap(view.z, view.x, view.y, view.metres, view.pose)
