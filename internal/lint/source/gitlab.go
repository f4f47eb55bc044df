package source

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/flow"
)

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
