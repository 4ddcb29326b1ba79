plugins:
  load: {paths: [desk]}
  entries:
    desk:
      config: {url: "http://127.0.0.1:4101/v1", model: stand-in, shop: "http://127.0.0.1:4100"}
      permissions: {http: ["http://127.0.0.1:4101", "http://127.0.0.1:4100"]}
