package audit

import "bytes"

// maxModels bounds the models that a pathFilter keeps.
const maxModels = 256

// A pathFilter passes over the lines whose targets do not concern a path, and decodes only those targets.
//
// Whether a line is believed, and how its paths are spelt on this host, depends only on its
// account and its logged_ fields. One fully decoded line is the model for all that share those bytes.
type pathFilter struct {
	reader  *reader
	subject pathHistory
	file    *source
	models  map[string]*entry
	key     []byte
}

func (p *pathFilter) passes(f *source, line []byte) bool {
	// Brackets are rare, which makes them quicker to find than the key.
	start, end := bytes.Index(line, []byte("[{")), bytes.Index(line, []byte("}]"))
	if _, _, ok := peek(line); !ok || start < 0 {
		return true
	}
	// A quote inside a name is escaped, so no name can pass for the key.
	if end < start || !bytes.HasSuffix(line[:start], []byte(`,"targets":`)) {
		return true
	}
	model := p.modelOf(f, line)
	if model == nil {
		return true
	}
	// A name that holds the closing brackets cuts the list short, which then fails to parse.
	targets := parser{rest: string(line[start : end+len("}]")])}
	model.Targets = list(&targets, model.Targets, targets.target)
	return targets.failed || p.subject.concernsIf(model, func(pathName) bool { return true })
}

// modelOf returns an entry that differs from the line in nothing that matters but its targets, or nil if it is not believed.
func (p *pathFilter) modelOf(f *source, line []byte) *entry {
	if f != p.file || len(p.models) >= maxModels {
		p.file, p.models = f, map[string]*entry{}
	}
	_, uid, _ := bytes.Cut(line, []byte(`,"uid":`))
	uid, _, _ = bytes.Cut(uid, []byte(","))
	p.key = append(p.key[:0], uid...)
	if i := bytes.Index(line, []byte(`"logged_`)); i >= 0 {
		p.key = append(p.key, line[i:]...)
	}
	if model, known := p.models[string(p.key)]; known {
		return model
	}
	model := &entry{}
	if p.reader.decodeTrusted(line, f, model) != nil {
		return nil
	}
	p.models[string(p.key)] = model
	return model
}
