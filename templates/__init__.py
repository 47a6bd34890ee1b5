"""Files that buildparity renders, or hands to other programs."""
