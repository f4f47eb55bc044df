package flow

import (
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/lint/sym"
)

// absolute resolves a path, and joins it to the working directory.
func (p *path) absolute(v sym.Value) sym.Value {
	v = p.Resolve(v)
	if !v.IsAbsolute() {
		v = p.Resolve(p.get("PWD")).Beneath(v)
	}
	p.spend(len(v) / 4)
	return v.Clean()
}

// pathKey is the same for two absolute paths that are sure to be the same.
func pathKey(abs sym.Value) string { return abs.Without(sym.Blank).Clean().Identity() }

// atRoot reports whether most machines have an entry of this name in /.
func atRoot(name string) bool {
	return slices.Contains([]string{"", "bin", "boot", "dev", "etc", "home", "lib", "lib64", "media", "mnt", "opt", "proc",
		"root", "run", "sbin", "srv", "sys", "tmp", "usr", "var"}, name)
}

// cannotExist reports a path that is empty, or that an empty variable has moved to / under
// a name not found there. It is why [ -e "$dir/marker" ] guards $dir and [ -d "$dir/" ] does not.
func cannotExist(v sym.Value) bool {
	parts := v.Fields("/")
	if len(parts) < 2 || parts[0].Len() > 0 || parts[0].Find(sym.Blank) == nil {
		return v.Len() == 0
	}
	name, known := parts[1].Known()
	return known && !isDots(name) && !atRoot(name)
}

func isDots(name string) bool { return name == "." || name == ".." }

// isSurelyFolder reports the paths that are a folder on any machine.
func isSurelyFolder(v sym.Value) bool {
	if s := v.TrimRight("/").Lone(); s != nil {
		return s.Origin == sym.Home || s.Origin == sym.Start
	}
	return v.Len() > 0 && !slices.ContainsFunc(strings.Split(v.Flat(), "/"), func(name string) bool { return name != "" && !isDots(name) })
}

// decideExists decides whether there is a folder at a path.
func (p *path) decideExists(abs sym.Value) bool { return p.knows(existing+pathKey(abs)) || p.maybe() }

// sawFolder records that a folder exists.
func (p *path) sawFolder(abs sym.Value) {
	p.learn(existing + pathKey(abs))
	p.learn(intended + pathKey(abs))
}

// learnFolder records, under a prefix, a folder and those above it.
func (p *path) learnFolder(prefix string, abs sym.Value) {
	key := pathKey(abs)
	for range 4 {
		p.learn(prefix + key)
		key = key[:max(strings.LastIndexByte(key, '/'), 0)]
		if key == "" {
			return
		}
	}
}

const (
	existing = "folder " // it was seen to exist
	intended = "made "   // that, or mkdir was run for it, perhaps in vain
)

// cd carries out cd and pushd.
func (p *path) cd(c command) result {
	here, operands := p.get("PWD"), c.operands()
	if c.name == "pushd" {
		// Even a pushd that fails is undone by its popd, in effect.
		p.set(slotDirs, sym.Concat(item("", here), p.get(slotDirs)))
	}
	previous := p.get("OLDPWD")
	p.set("OLDPWD", here)
	astray := func(from sym.Value, cause sym.Cause) {
		cause.At = c.at
		p.set("PWD", sym.Concat(from, sym.Mark(sym.Astray, cause)))
	}
	if len(operands) == 0 {
		if gone := slices.IndexFunc(c.written, func(f field) bool { return f.gone }); gone >= 0 {
			astray(p.get("HOME"), sym.Cause{Why: blankName(c.written[gone].value) + " may be empty, and " + c.name + " then leaves for the home folder", Certain: true})
		} else {
			p.set("PWD", p.get("HOME"))
		}
		return p.succeed()
	}
	to := p.Resolve(operands[0].value).Without(sym.Split)
	switch {
	case to.Len() == 0:
		astray(here, sym.Cause{Why: blankName(to) + " may be empty, and " + c.name + ` "" succeeds without moving`, Certain: true})
		return p.succeed()
	case to.Flat() == "-":
		p.set("PWD", previous)
		return p.succeed()
	}
	abs := p.absolute(to)
	if cannotExist(to) || !isSurelyFolder(to) && !p.decideExists(abs) {
		own := to.From(sym.Script)
		astray(here, sym.Cause{Why: c.name + " may fail, and nothing stops the script then", Unlikely: own})
		return p.fail()
	}
	p.set("PWD", abs)
	p.sawFolder(abs)
	return p.succeed()
}

func blankName(v sym.Value) string {
	if cause := v.Find(sym.Blank); cause != nil && cause.Name != "" {
		return cause.Name
	}
	return "a value"
}

func (p *path) popd(command) result {
	dirs := p.array(p.get(slotDirs))
	if len(dirs.values) == 0 {
		return p.fail()
	}
	p.set("PWD", dirs.values[0])
	p.set(slotDirs, dirs.from(1).value())
	return p.succeed()
}

func (p *path) mkdir(c command) result {
	if c.name == "install" && !c.has("-d", "--directory") {
		return p.either()
	}
	p.interruptible()
	made := p.maybe()
	for _, f := range c.operands() {
		v := p.Resolve(f.value)
		if v.Len() == 0 {
			return p.fail()
		}
		abs := p.absolute(v)
		p.learnFolder(intended, abs)
		if made {
			p.learnFolder(existing, abs)
		}
	}
	return p.finish(made)
}
