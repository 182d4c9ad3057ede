"""Draw plots, diagrams, photographs, line art and display lettering."""
