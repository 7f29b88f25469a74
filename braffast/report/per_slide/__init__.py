"""Maps and pages of single slides. They need only the base install."""
