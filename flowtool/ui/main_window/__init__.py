"""The main window: menus, tabs, docks and notifications."""
