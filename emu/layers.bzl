"""The order of the emulator's folders, as visibility."""

# buildifier: disable=unnamed-macro
def layers(rows, top):
    """Declares a package group `above_FOLDER` for the first folder of each row.

    Args:
      rows: Lists of the folders of emu/, from the top. Those of one row do not see each other.
      top: The packages that may use all of them.
    """
    above = list(top)
    for row in rows:
        native.package_group(name = "above_" + row[0], packages = above)
        above = above + ["//emu/" + folder for folder in row]
