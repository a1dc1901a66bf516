"""Files, processes, privileges and text. Nothing here knows Grid Engine."""
