STORED: dict[str, type] = {}
