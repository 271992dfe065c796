"""Turn run folders, or a language trainer's output folder, into statistics, figures and a page.

``history`` reads what one run logged and ``runs`` groups runs into arms. ``analysis`` gathers what
a report says of them, ``figures.panels`` lists what it draws, and ``report`` writes it.
"""
