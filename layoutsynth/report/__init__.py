"""Contact sheets, plots and run reports. They take plain data and depend on no other stage."""
