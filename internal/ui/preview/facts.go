package preview

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rmguard/rmguard/internal/effect/scan"
	"github.com/rmguard/rmguard/internal/recovery/cover"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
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
	f.add("Careful", prompt.Warning, l.dangling.get())
	f.add("Careful", prompt.Warning, obstacles(all)...)
	f.add("Careful", prompt.Warning, l.options.Notes...)
	f.add("Links", prompt.Normal, hardLinks(lost))
	f.add("Lasts", prompt.Strong, l.options.Grant)
	f.add("Needs", prompt.Normal, l.needs())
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
	} else if part := l.treeShare.get(); part != "" {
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
	lines = append(lines, s.wholeTrees(), s.lostProtection())
	if s.emptied > 0 {
		lines = append(lines, "the / after a link's name reaches through it: the link stays, and the folder that it points to is emptied")
	}
	return lines
}

// wholeTrees names the matches that go entirely, unless the share already says so.
func (s *stakes) wholeTrees() string {
	var roots []string
	for _, hit := range s.trees {
		if hit.Relation == policy.Ancestor || (hit.Relation == policy.Itself && s.soleTree() == "") {
			roots = append(roots, hit.Root)
		}
	}
	takes := "this takes "
	if len(s.lost) == 0 {
		takes = "this moves "
	}
	switch len(roots) {
	case 0:
		return ""
	case 1:
		return takes + "all of " + text.Word(roots[0]) + ", which is protected"
	}
	return takes + text.Count(int64(len(roots))) + " whole protected trees, such as " + text.Word(roots[0])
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
func (l *Live) needs() string {
	hits := l.options.Required
	if hits == nil {
		hits = l.stakes.hits
	}
	var steps []string
	for _, step := range []struct {
		require policy.Require
		phrase  string
	}{{policy.Password, "your password"}, {policy.Approval, "a second person's approval"}} {
		if slices.ContainsFunc(hits, func(h policy.Hit) bool { return h.Rule.Require == step.require && !h.Disposable }) {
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

// measureTreeShare says how much of a protected tree's files the targets are. It counts
// the rest of the tree, which is done only after the targets so that it takes nothing from their count.
func (l *Live) measureTreeShare() string {
	root, totals := l.stakes.soleTree(), l.Totals()
	taken := l.lost.FilesIn(root) + l.moved.FilesIn(root)
	if root == "" || taken == 0 || totals.Unreadable > 0 {
		return ""
	}
	someOutside := taken < totals.Files
	tree := "this tree" // clear only if the headline is about the tree itself
	if someOutside || l.stakes.subject() != root {
		_, name := fsys.Split(root)
		tree = text.Word(cmp.Or(name, root))
	}
	rest, allReadable := scan.CountOutside(l.ctx, root, slices.Concat(l.stakes.lost, l.stakes.moved))
	phrase := "100% of " + tree
	if rest > 0 {
		phrase = percent(taken, taken+rest) + " of the files in " + tree
	}
	if !allReadable {
		phrase = "at most " + phrase
	}
	if someOutside {
		phrase = "including " + phrase
	}
	return phrase
}

// ownerNames is what had to be looked up about the owners, which a directory service may be slow to tell.
type ownerNames struct {
	invoker *uint32 // the person behind sudo, whose files are theirs too
	main    string  // the owner of more than half the files, if there is one
}

func (l *Live) lookUpOwners() (names ownerNames) {
	all := sum(l.lost.Summary(), l.moved.Summary())
	if user, ok := l.options.Caller.InvokingUser(); ok {
		names.invoker = &user.UID
	}
	for uid, files := range all.Owners {
		if files*2 > all.Files && !l.isYou(uid, names) {
			names.main = text.Safe(account.UserName(uid))
			if names.main == strconv.FormatUint(uint64(uid), 10) {
				names.main = "user " + names.main
			}
		}
	}
	return names
}

func (l *Live) isYou(uid uint32, names ownerNames) bool {
	return uid == l.options.Caller.EUID || (names.invoker != nil && uid == *names.invoker)
}

func (l *Live) whose(all scan.Summary) string {
	if all.Files == 0 {
		return ""
	}
	line := l.describeOwners(all)
	if all.Recent > 0 {
		line += ".  " + text.Plural(all.Recent, "file") + " changed in the last day"
	}
	return line
}

func (l *Live) describeOwners(all scan.Summary) string {
	names := l.owners.get()
	var yours int64
	for uid, files := range all.Owners {
		if l.isYou(uid, names) {
			yours += files
		}
	}
	part := "none is yours"
	if yours > 0 {
		part = percent(yours, all.Files) + " is yours"
	}
	count := text.Plural(int64(len(all.Owners)), "person")
	switch {
	case yours == all.Files:
		return "all yours"
	case names.main == "":
		return count + "; " + part
	case len(all.Owners) == 1:
		return "owned by " + names.main + ", not by you"
	}
	return count + ", mostly " + names.main + "; " + part
}

// A backupCheck finds which of the files to be lost are in no verified backup. That is
// a second pass, so that the count never waits for a backup's record.
type backupCheck struct {
	*future[scan.Summary]
	cover *cover.Cover // nil if there is nothing to ask
}

func (l *Live) startBackupCheck() backupCheck {
	var b backupCheck
	if pol := l.options.Policy; pol != nil && len(pol.Backups()) > 0 && len(l.stakes.lost) > 0 {
		paths := make([]string, len(l.stakes.lost))
		for i, target := range l.stakes.lost {
			paths[i] = target.Path
		}
		b.cover = cover.Load(l.options.Caller, pol, paths)
	}
	count := func() scan.Summary {
		if b.cover != nil {
			<-b.cover.Ready()
		}
		if !b.declared() {
			return scan.Summary{}
		}
		o := l.stakes.scanOptions()
		o.Covered = b.cover.Covered
		pass := scan.Start(l.ctx, l.stakes.lost, o)
		<-pass.Ended()
		return pass.Summary()
	}
	return backupCheck{cover: b.cover, future: runAfter(count, l.counted.done)}
}

func (b backupCheck) declared() bool { return b.cover != nil && b.cover.Applies() }

func (b backupCheck) addTo(f *facts, lost scan.Summary) {
	if !b.declared() || lost.Done && lost.Files == 0 {
		return
	}
	const label = "Backups"
	switch s := b.get(); {
	case !s.Done:
		f.add(label, prompt.Normal, "checking...")
	case s.Uncovered == 1:
		f.add(label, prompt.Warning, "1 file is in no verified backup")
	case s.Uncovered > 1:
		f.add(label, prompt.Warning, text.Count(s.Uncovered)+" files are in no verified backup")
	case s.Unreadable.Count > 0:
		f.add(label, prompt.Warning, "the files that could be read are in a verified backup; the rest are unknown")
	default:
		f.add(label, prompt.Normal, "every file is in a verified backup")
	}
	f.add(label, prompt.Danger, b.cover.Warnings()...)
}

// Unbacked is the Backups line as figures.
type Unbacked struct {
	Files    int64    `json:"unbacked_files"` // to be lost, and in no verified backup
	Warnings []string `json:"warnings"`
}

// Unbacked waits for the Backups line. It returns nil if no backup is declared for what would be lost.
func (l *Live) Unbacked() *Unbacked {
	b := l.startBackupCheck()
	<-b.done
	if !b.declared() {
		return nil
	}
	return &Unbacked{b.get().Uncovered, append([]string{}, b.cover.Warnings()...)}
}
