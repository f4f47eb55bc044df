package policyfile

import _ "embed"

// Schema is the JSON Schema of a policy file in its usual spelling, for editors.
//
//go:embed schema.json
var Schema string
