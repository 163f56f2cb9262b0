"""From bytes to columns, from columns to what they mean, and from there to a design."""
