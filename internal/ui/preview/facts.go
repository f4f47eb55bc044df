package preview

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rmguard/rmguard/internal/effect/scan"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
	"github.com/rmguard/rmguard/prompt"
)

// sweepsShown is how many swept folders are named before the rest are counted.
const sweepsShown = 2

type facts []prompt.Fact

// add appends the lines that are not empty, and labels the first.
func (f *facts) add(label string, tone prompt.Tone, lines ...string) {
	for _, line := range lines {
		if line == "" {
			continue
		}
		if slices.ContainsFunc(*f, func(fact prompt.Fact) bool { return fact.Label == label }) {
			label = ""
		}
		*f = append(*f, prompt.Fact{Label: label, Text: line, Tone: tone})
	}
}

func (l *Live) facts(lost, moved, all scan.Summary) []prompt.Fact {
	var f facts
	f.add("You typed", prompt.Normal, l.options.Typed...)
	f.add("At stake", prompt.Strong, l.atStake(lost, moved, all)...)
	f.add("Whose", prompt.Normal, l.whose(all))
	l.backups.addTo(&f, lost)
	f.add("Careful", prompt.Warning, l.stakes.surprises...)
	f.add("Careful", prompt.Warning, obstacles(all)...)
	f.add("Careful", prompt.Warning, l.options.Notes...)
	f.add("Links", prompt.Normal, hardLinks(lost))
	f.add("Needs", prompt.Normal, l.stakes.needs())
	tone, line := l.undo()
	f.add("Undo", tone, line)
	return f
}

func amount(s scan.Summary) string {
	line := text.Files(s.Files, s.Bytes)
	switch {
	case !s.Done || s.Unreadable.Count > 0:
		return "at least " + line
	case s.Files == 0 && s.Dirs > 0:
		return line + ", in " + text.Plural(s.Dirs, "folder")
	}
	return line
}

func (l *Live) atStake(lost, moved, all scan.Summary) []string {
	s := l.stakes
	line, movedLine := amount(all), ""
	switch {
	case len(s.moved) > 0 && len(s.lost) > 0:
		movedLine = amount(lost) + " " + s.fate() + "; " + amount(moved) + " moved"
	case len(s.moved) > 0:
		line += " moved"
	case len(s.lost) > 0 && s.tool == "mv":
		line += " overwritten"
	}
	if !all.Done {
		line += ", still counting..."
	} else if part := l.share.get().String(); part != "" {
		line += ": " + part
	}
	return []string{line, movedLine}
}

// percent says 0% or 100% only when that is exact.
func percent(part, whole int64) string {
	switch {
	case part >= whole:
		return "100%"
	case part > 0 && part*100 < whole:
		return "under 1%"
	}
	return strconv.FormatInt(min(99, (part*100+whole/2)/whole), 10) + "%"
}

// findSurprises lists the ways in which a command reaches further than it looks.
func (s *stakes) findSurprises() (lines []string) {
	var swept []string
	for _, w := range s.sweeps {
		if phrase := everythingIn(w.Dir); !strings.Contains(s.headline+" ", phrase+" ") && !slices.Contains(swept, phrase) {
			swept = append(swept, phrase)
		}
	}
	if rest := len(swept) - sweepsShown; rest > 0 {
		swept = append(swept[:sweepsShown], "everything in "+text.Plural(int64(rest), "more folder"))
	}
	if len(swept) > 0 {
		lines = append(lines, "the command names "+strings.Join(swept, ", and "))
	}
	lines = append(lines, s.wholeTrees())
	if s.emptied > 0 {
		lines = append(lines, "the / after a link's name reaches through it: the link stays, and the folder that it points to is emptied")
	}
	return lines
}

// wholeTrees names the matches that go entirely, unless the share already says so.
func (s *stakes) wholeTrees() string {
	var roots []string
	for _, hit := range s.trees {
		if hit.Relation == policy.Ancestor || (hit.Relation == policy.Itself && s.home() == "") {
			roots = append(roots, hit.Root)
		}
	}
	switch len(roots) {
	case 0:
		return ""
	case 1:
		return "this takes all of " + text.Word(roots[0]) + ", which is protected"
	}
	return "this takes " + text.Count(int64(len(roots))) + " whole protected trees, such as " + text.Word(roots[0])
}

func obstacles(all scan.Summary) (lines []string) {
	if m := all.Mounts; m.Count > 0 {
		lines = append(lines, "this reaches into "+text.Plural(m.Count, "other mount")+example(m))
	}
	if u := all.Unreadable; u.Count > 0 {
		lines = append(lines, text.Plural(u.Count, "folder")+" could not be read, so there may be more"+example(u))
	}
	return lines
}

func example(p scan.PathCount) string {
	if p.Count == 1 {
		return ": " + text.Word(p.First)
	}
	return ", such as " + text.Word(p.First)
}

func hardLinks(lost scan.Summary) string {
	switch lost.HardLinked {
	case 0:
		return ""
	case 1:
		return "1 file is hard-linked, so its data stays under another name"
	}
	return text.Count(lost.HardLinked) + " files are hard-linked, so less space may come back"
}

// needs tells beforehand of the steps that follow the two questions.
func (s *stakes) needs() string {
	var steps []string
	for _, step := range []struct {
		require policy.Require
		phrase  string
	}{{policy.Password, "your password"}, {policy.Approval, "a second person's approval"}} {
		if slices.ContainsFunc(s.rules, func(r *policy.Rule) bool { return r.Require == step.require }) {
			steps = append(steps, step.phrase)
		}
	}
	return strings.Join(steps, " and ")
}

func (l *Live) undo() (prompt.Tone, string) {
	const never = "This cannot be undone: "
	o, s := l.options, l.stakes
	switch keep, _ := policy.Retention(s.hits); {
	case o.Irreversible != "":
		return prompt.Danger, never + o.Irreversible
	case o.Keep > 0:
		return prompt.Normal, "for " + text.Duration(o.Keep) + ", with: rmguard undo"
	case len(s.hits) > 0 && len(s.lost) > 0 && keep == 0:
		return prompt.Danger, never + "the rule keeps nothing (keep: 0)"
	}
	return prompt.Normal, ""
}
