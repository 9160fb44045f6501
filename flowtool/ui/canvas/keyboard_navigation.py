"""Arrow key navigation between canvas items."""

from PySide6.QtCore import Qt

from flowtool.ui.canvas.scene import FlowScene, MovableItem

ARROW_DIRECTIONS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}


def select_adjacent_item(scene: FlowScene, direction: tuple[int, int], extend: bool) -> MovableItem | None:
    """Select and return the nearest node or note in `direction`, or the leftmost node if nothing is selected."""

    def project(item: MovableItem) -> float:
        center = item.get_scene_rect().center()
        return float(center.x() * direction[0] + center.y() * direction[1])

    if selected := [item for item in scene.movable_items if item.isSelected()]:
        current = max(selected, key=project)

        def compute_distance(item: MovableItem) -> float:
            # Lateral distance has three times the weight of forward distance.
            forward = project(item) - project(current)
            return forward + 3 * (
                (item.get_scene_rect().center() - current.get_scene_rect().center()).manhattanLength() - forward
            )

        target = min(
            (item for item in scene.movable_items if project(item) > project(current)),
            key=compute_distance,
            default=None,
        )
    else:
        target = min(
            [*scene.node_items.values()] or scene.movable_items, key=lambda item: (item.x(), item.y()), default=None
        )
    if target:
        if not extend:
            scene.set_selection()
        target.setSelected(True)
    return target
