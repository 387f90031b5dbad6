"""The processes in which targets run and are judged."""
