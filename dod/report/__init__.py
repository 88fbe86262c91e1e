"""What a study shows to people: one set of sections, for the page, the HTML report and notebooks.

`parts` defines a section, `style` and `words` say how it looks and reads, and `document` writes the file.
Every other module makes the sections of one topic.
"""
