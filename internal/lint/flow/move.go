package flow

import (
	"strconv"
	"strings"

	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/parse/argv"
)

func (p *path) mv(c command) result {
	cmd, sources := p.arguments("mv", c)
	if cmd.Info || len(sources) == 0 {
		return p.either()
	}
	dest, intoFolder := c.valueOf("-t", "--target-directory")
	intoFolder = intoFolder && cmd.TargetDir != ""
	if !intoFolder {
		last := len(sources) - 1
		// A pattern that matches ".." has two fields.
		for last > 0 && sources[last].value.Find(sym.Parent) != nil {
			last--
		}
		sources, dest = sources[:last], sources[last]
	}
	replaces := cmd.Update < argv.UpdateNone && cmd.Prompt != argv.PromptAlways && cmd.Backup != argv.BackupNumbered
	missing := replaces && !intoFolder && p.lacksDestination(c, sources, dest)
	if replaces && !missing && len(sources) == 1 {
		p.checkDestination(c, sources[0], dest, intoFolder, cmd.NoTargetDir)
	}
	for _, f := range sources {
		p.used(f.value)
		p.report(Target{Site: c.site(f), Tool: "mv", Action: Move, Path: f.value, Recursive: true})
	}
	return p.either()
}

// lacksDestination reports an mv whose last operand was meant as a source.
func (p *path) lacksDestination(c command, sources []field, last field) bool {
	end := c.written[len(c.written)-1]
	switch {
	case end.gone && (len(sources) > 0 || last.matched):
		p.flaw(c.site(end), rule.MvClobber, rule.Error,
			blankName(end.value)+" may be empty, and mv then takes the last file for the destination and overwrites it", `Quote the destination, as in "${dest:?}/".`)
	case len(sources) == 0 && last.matched:
		p.flaw(c.site(last), rule.MvClobber, rule.Error, "there is no destination, so if the pattern matches two files the first overwrites the second", "Name the destination.")
	default:
		return false
	}
	return true
}

func (p *path) isFolder(v sym.Value) bool {
	key := pathKey(p.absolute(v))
	bySpelling := strings.HasSuffix(v.Flat(), "/") || !removable(v) || isSurelyFolder(v)
	standard := key[0] == '/' && atRoot(key[1:])
	return bySpelling || standard || p.knows(intended+key)
}

// checkDestination looks for an earlier file that was moved to the same name, and is now lost.
func (p *path) checkDestination(c command, source, dest field, intoFolder, neverFolder bool) {
	to, from := p.Resolve(dest.value), p.absolute(source.value)
	if to.Len() == 0 {
		return
	}
	message := "several files are moved to " + to.Show() + ", and nothing here makes sure that it is a folder; if it is not, each file overwrites the last"
	fix := "Create the folder first and end its name with a slash, or use mv -n."
	intoFolder = intoFolder || !neverFolder && p.isFolder(to)
	if intoFolder {
		name := from.Base()
		if s := name.Lone(); s != nil && s.Search != nil && !strings.ContainsAny(s.Label, "*?[/") {
			name = sym.Lit(s.Label)
		}
		to = to.Beneath(name)
	}
	named := neverFolder || strings.Contains(to.Base().Flat(), ".")
	if named && !intoFolder {
		p.report(Target{Site: c.site(dest), Tool: "mv", Action: Overwrite, Path: to})
	}
	if named || intoFolder {
		message, fix = "several files are moved to the one name "+to.Show()+", so each overwrites the last", "Give each a name of its own, or use mv -n."
	}
	// Renaming a temporary file, or name.new to name, is how a file is updated.
	key, moved := pathKey(p.absolute(to)), pathKey(from)
	update := from.From(sym.Temp) || strings.HasPrefix(moved, key) || strings.HasPrefix(key, moved)
	cause := to.Find(sym.Blank)
	destInDoubt := cause != nil && !cause.Unset
	sourceInDoubt := from.Find(sym.Blank) != nil || from.Find(sym.Astray) != nil
	if update || destInDoubt || sourceInDoubt {
		return
	}
	// Two commands that name one file mean to replace it. Only a name that may be a folder's is in doubt.
	site := strconv.Itoa(c.at) + " "
	earlier := p.text(p.get(slotMoved + key))
	heldAnother := earlier != "" && !strings.HasSuffix(earlier, " "+moved)
	mayBeFolder := !named && !intoFolder
	if heldAnother && (strings.HasPrefix(earlier, site) || mayBeFolder) {
		p.flaw(c.site(dest), rule.MvClobber, rule.Warning, message, fix)
	}
	p.moves = true
	p.set(slotMoved+key, sym.Lit(site+moved))
}

// used notes that a command has had a chance to deal with what was last moved to a path.
func (p *path) used(v sym.Value) {
	if p.moves && v.Len() > 0 {
		p.forget(slotMoved + p.keyOf(v))
	}
}
