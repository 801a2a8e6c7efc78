images: {serve: "meterlens:0.1.0", worker: "meterlens-worker:0.1.0"}
secret: meterlens
