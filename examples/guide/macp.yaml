plugins:
  entries:
    reader: {replicas: 2}
