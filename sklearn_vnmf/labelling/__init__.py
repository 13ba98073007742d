"""The logic of the annotation page: the label file, edits, background training and exports."""
