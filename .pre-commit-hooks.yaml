- id: worldspec-check
  name: worldspec check
  description: Find mistakes in specs.
  entry: worldspec check
  language: python
  files: \.world$
  require_serial: true

- id: worldspec-fmt
  name: worldspec fmt
  description: Lay specs out in the standard way.
  entry: worldspec fmt
  language: python
  files: \.world$
