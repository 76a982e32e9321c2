apiVersion: v2
name: other-adapter
version: 1.0.0
