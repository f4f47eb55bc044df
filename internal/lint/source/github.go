package source

import (
	"cmp"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/flow"
	"github.com/rmguard/rmguard/internal/shell/wrapper"
)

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
	switch runner := p.get(job, "runs-on"); {
	case shell == "" && runner != nil && strings.HasPrefix(runner.Value, "windows"):
		shell = "pwsh"
	case shell == "":
		shell = "bash -e"
	case shell == "bash":
		shell = "bash -e -o pipefail"
	case shell == "sh":
		shell = "sh -e"
	}
	words := append(strings.Fields(shell), "{0}")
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
