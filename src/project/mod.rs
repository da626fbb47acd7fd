//! Build systems: the commands that they recorded, and where each flag came from.
