package source

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/flow"
	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
	"github.com/rmguard/rmguard/internal/shell/wrapper"
)

// maxAliasDepth stops aliases that contain themselves.
const maxAliasDepth = 10

// A pipeline is a GitHub Actions or GitLab CI file.
type pipeline struct {
	*Extract
	text   string
	source *shellsyntax.Source
}

func (e *Extract) pipeline(language, text string) {
	p := pipeline{e, string(shellsyntax.MaskInvalidUTF8(text, '_')), shellsyntax.NewSource(text)}
	for decoder := yaml.NewDecoder(strings.NewReader(p.text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return
		case err != nil:
			line := 1
			_, _ = fmt.Sscanf(err.Error(), "yaml: line %d", &line) // not every error names a line
			e.Gaps = append(e.Gaps, flow.Gap(p.source.Offset(line, 1), rule.ParseError, strings.TrimPrefix(err.Error(), "yaml: "), "Correct the YAML."))
			return
		case len(document.Content) == 0:
		case language == github:
			p.workflow(document.Content[0])
		default:
			p.gitlab(document.Content[0])
		}
	}
}

func isKind(node *yaml.Node, kind yaml.Kind) bool { return node != nil && node.Kind == kind }

func followAlias(node *yaml.Node) *yaml.Node {
	if isKind(node, yaml.AliasNode) {
		return node.Alias
	}
	return node
}

// pairs yields a mapping's keys and values, those merged in with << first.
func (p pipeline) pairs(node *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) { p.visit(followAlias(node), 0, yield) }
}

func (p pipeline) visit(node *yaml.Node, depth int, yield func(string, *yaml.Node) bool) bool {
	if !isKind(node, yaml.MappingNode) || depth > maxAliasDepth || !p.spend(len(node.Content)/4) {
		return true
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value != "<<" {
			continue
		}
		for _, merged := range p.list(node.Content[i+1]) {
			if !p.visit(merged, depth+1, yield) {
				return false
			}
		}
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		if !yield(node.Content[i].Value, followAlias(node.Content[i+1])) {
			return false
		}
	}
	return true
}

// get follows keys down through mappings. It returns nil if one is missing.
func (p pipeline) get(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		var found *yaml.Node
		for name, value := range p.pairs(node) {
			if name == key {
				found = value
			}
		}
		node = found
	}
	return node
}

// items flattens nested lists. Anything else is a list of one.
func (p pipeline) items(node *yaml.Node, depth int) (items []*yaml.Node) {
	node = followAlias(node)
	absent := node == nil || node.Tag == "!reference"
	if absent || depth > maxAliasDepth || !p.spend(8) {
		return nil
	}
	if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}
	}
	for _, item := range node.Content {
		items = append(items, p.items(item, depth+1)...)
	}
	return items
}

func (p pipeline) list(node *yaml.Node) []*yaml.Node { return p.items(node, 0) }

// start returns the offset at which a scalar's text starts.
func (p pipeline) start(node *yaml.Node) int {
	if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		return p.source.Offset(node.Line+1, 1)
	}
	offset := p.source.Offset(node.Line, 1)
	p.spend(node.Column / 16)
	for range node.Column - 1 {
		_, width := utf8.DecodeRuneInString(p.text[offset:])
		offset += width
	}
	return offset
}

// words yields a scalar's text word by word, each with the blanks after it and its offset in
// the file. The parser keeps no positions within a scalar, and folding and escapes move them.
func (p pipeline) words(node *yaml.Node) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		const blanks, lookahead = " \t\n", 512
		offset := p.start(node)
		for text := node.Value; text != ""; {
			n, at := len(upToAny(text, blanks)), offset
			if i := strings.Index(p.text[offset:min(len(p.text), offset+lookahead+n)], text[:n]); i >= 0 {
				at, offset = offset+i, offset+i+n
			}
			rest := strings.TrimLeft(text[n:], blanks)
			if !yield(text[:len(text)-len(rest)], at) {
				return
			}
			text = rest
		}
	}
}

// workflow extracts the run steps of a GitHub workflow or composite action.
func (p pipeline) workflow(root *yaml.Node) {
	for _, job := range p.pairs(p.get(root, "jobs")) {
		for _, step := range p.list(p.get(job, "steps")) {
			p.step(root, job, step)
		}
	}
	for _, step := range p.list(p.get(root, "runs", "steps")) {
		p.step(root, nil, step)
	}
}

func (p pipeline) step(root, job, step *yaml.Node) {
	run := p.get(step, "run")
	if !isKind(run, yaml.ScalarNode) {
		return
	}
	option := func(key string) string {
		return cmp.Or(p.get(step, key), p.get(job, "defaults", "run", key), p.get(root, "defaults", "run", key), &yaml.Node{}).Value
	}
	shell := option("shell")
	if runner := p.get(job, "runs-on"); shell == "" && runner != nil && strings.HasPrefix(runner.Value, "windows") {
		shell = "pwsh"
	}
	shorthands := map[string]string{"": "bash -e", "bash": "bash -e -o pipefail", "sh": "sh -e"}
	words := append(strings.Fields(cmp.Or(shorthands[shell], shell)), "{0}")
	call, ok := wrapper.ShellOf(words)
	if !ok {
		p.skip(p.start(run), words[0])
		return
	}
	b := &builder{Extract: p.Extract}
	for _, level := range []*yaml.Node{root, job, step} {
		for name, value := range p.pairs(p.get(level, "env")) {
			if syntax.ValidName(name) && value.Kind == yaml.ScalarNode {
				b.insert("export "+name+"='", p.start(value))
				p.template(b, value, strings.NewReplacer("'", `'\''`, "\n", " ").Replace)
				b.write("'\n")
			}
		}
	}
	p.template(b, run, func(text string) string { return text })
	// A variable that the condition names may have been checked there.
	condition := strings.ToUpper(cmp.Or(p.get(step, "if"), p.get(job, "if"), &yaml.Node{}).Value)
	provided := func(name string) bool {
		return isRunnerVariable(name) || strings.Contains(expressionName(condition), name) || p.mayBeSetByEarlierStep(name)
	}
	b.finish(flow.Setting{Shell: path.Base(words[0]), Options: call.Options, Dir: option("working-directory"), Lists: true, Provided: provided}, false)
}

// mayBeSetByEarlierStep reports whether a step may write NAME=value to $GITHUB_ENV.
func (p pipeline) mayBeSetByEarlierStep(name string) bool {
	return strings.Contains(p.text, "GITHUB_ENV") && strings.Contains(p.text, name+"=")
}

func isRunnerVariable(name string) bool {
	// These are empty for most kinds of event.
	if name == "GITHUB_HEAD_REF" || name == "GITHUB_BASE_REF" || strings.HasPrefix(name, "GITHUB_EVENT_") {
		return name == "GITHUB_EVENT_NAME" || name == "GITHUB_EVENT_PATH"
	}
	return hasAnyPrefix(name, "GITHUB_", "RUNNER_", "MATRIX_", "AGENT_")
}

// template adds a scalar in which each ${{ expression }} becomes a variable.
func (p pipeline) template(b *builder, node *yaml.Node, escape func(string) string) {
	var expression strings.Builder
	opened := -1
	for word, offset := range p.words(node) {
		for word != "" {
			delimiter := "${{"
			if opened >= 0 {
				delimiter = "}}"
			}
			before, after, found := strings.Cut(word, delimiter)
			switch {
			case opened < 0:
				b.copy(escape(before), offset)
				if found {
					opened = offset + len(before)
				}
			case found:
				b.variable(expressionName(expression.String()+before), opened)
				expression.Reset()
				opened = -1
			default:
				expression.WriteString(before)
			}
			word, offset = after, offset+len(word)-len(after)
		}
	}
}

// expressionName turns inputs.out-dir into INPUTS_OUT_DIR, and env.DIR into DIR.
func expressionName(expression string) string {
	expression = strings.TrimSpace(expression)
	if name, ok := strings.CutPrefix(expression, "env."); ok && syntax.ValidName(name) {
		return name
	}
	name := strings.Map(func(r rune) rune {
		if syntax.ValidName("_" + string(r)) {
			return r
		}
		return '_'
	}, strings.ToUpper(expression))
	if !syntax.ValidName(name) || strings.Contains(expression, "|| '") {
		return "RUNNER_VALUE" + name // one with a fallback is never empty
	}
	return name
}

// gitlab extracts the scripts of each job. before_script and script share a shell; after_script has its own.
func (p pipeline) gitlab(root *yaml.Node) {
	// A template's variables may come from the jobs that extend it.
	declared, jobs := map[string]bool{}, map[string]*yaml.Node{}
	for name, job := range p.pairs(root) {
		jobs[name] = job
		for variable := range p.pairs(p.get(job, "variables")) {
			declared[variable] = true
		}
	}
	setting := flow.Setting{Shell: "bash", Options: []string{"-e", "-o pipefail"}, Lists: true, Provided: func(name string) bool {
		return declared[name] || isPredefined(name)
	}}
	for name, job := range p.pairs(root) {
		if job.Kind != yaml.MappingNode || name == "default" || name == "variables" {
			continue
		}
		levels := append([]*yaml.Node{job}, p.ancestors(job, jobs, 0)...)
		inherited := func(key string) (script *yaml.Node) {
			for _, level := range levels {
				script = cmp.Or(script, p.get(level, key))
			}
			return cmp.Or(script, p.get(jobs["default"], key), jobs[key])
		}
		for _, keys := range [][]string{{"before_script", "script"}, {"after_script"}} {
			var commands []*yaml.Node
			for _, key := range keys {
				commands = append(commands, p.list(inherited(key))...)
			}
			if len(commands) > 0 {
				p.job(jobs["variables"], levels, commands).finish(setting, false)
			}
		}
	}
}

// ancestors returns the jobs that a job extends, those that prevail first.
func (p pipeline) ancestors(job *yaml.Node, jobs map[string]*yaml.Node, depth int) (all []*yaml.Node) {
	for _, name := range p.list(p.get(job, "extends")) {
		if parent := jobs[name.Value]; parent != nil && depth < maxAliasDepth && p.spend(len(all)) {
			all = append(append([]*yaml.Node{parent}, p.ancestors(parent, jobs, depth+1)...), all...)
		}
	}
	return all
}

func (p pipeline) job(globals *yaml.Node, levels, commands []*yaml.Node) *builder {
	b := &builder{Extract: p.Extract}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", "$$", `\$`, "$(", `\$(`, "${{", `\${{`)
	export := func(variables *yaml.Node) {
		for name, value := range p.pairs(variables) {
			value = cmp.Or(p.get(value, "value"), value)
			if syntax.ValidName(name) && value.Kind == yaml.ScalarNode {
				b.insert("export "+name+`="`+escape.Replace(value.Value)+"\"\n", p.start(value))
			}
		}
	}
	export(globals)
	for _, level := range slices.Backward(levels) {
		export(p.get(level, "variables"))
	}
	for _, command := range commands {
		for word, offset := range p.words(command) {
			b.copy(word, offset)
		}
		// The runner stops after any command that fails, even where set -e would not.
		b.write("\n[ $? = 0 ] || exit\n")
	}
	return b
}

func isPredefined(name string) bool {
	onlyInSomePipelines := hasAnyPrefix(name, "CI_COMMIT_TAG", "CI_COMMIT_BRANCH", "CI_MERGE_REQUEST_", "CI_ENVIRONMENT_")
	return hasAnyPrefix(name, "CI_", "GITLAB_") && !onlyInSomePipelines
}
