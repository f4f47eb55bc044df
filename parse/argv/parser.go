package argv

import (
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/text"
)

// grammar lists a program's options. As in getopt, ":" after a name means that
// it needs a value; "?" means that it may have one, after "=".
type grammar struct {
	short string
	long  string // separated by spaces
	apply func(option)
}

type option struct {
	name     string // a letter, or the whole long name
	spelling string // the long name as typed
	value    string
	hasValue bool
}

type parser struct {
	Command
	inOrder bool // options end at the first operand

	backup        bool
	backupControl string
	hasSuffix     bool
	hasTarget     bool
	noClobber     bool
}

// usageError records the first usage error. After --help the program has already ended.
func (p *parser) usageError(problem string) {
	if !p.Invalid && !p.Info {
		p.Invalid, p.Problem = true, problem
	}
}

func (p *parser) markInfo() { p.Info = p.Info || (!p.Invalid && len(p.Unknown) == 0) }

func (p *parser) scan(g grammar) {
	p.Operands = make([]string, 0, len(p.Args))
	for rest := p.Args; len(rest) > 0; {
		arg, used := rest[0], 1
		switch {
		case arg == "--":
			p.Operands = append(p.Operands, rest[1:]...)
			return
		case len(arg) < 2 || arg[0] != '-':
			if p.inOrder {
				p.Operands = append(p.Operands, rest...)
				return
			}
			p.Operands, rest = append(p.Operands, arg), rest[1:]
			continue
		case arg[1] == '-':
			used += p.long(g, arg, rest[1:])
		default:
			used += p.short(g, arg, rest[1:])
		}
		p.Options, rest = append(p.Options, rest[:used]...), rest[used:]
	}
}

// short reads a cluster such as -rf, and returns how many of next it took.
func (p *parser) short(g grammar, arg string, next []string) int {
	for i := 1; i < len(arg); i++ {
		name := arg[i : i+1]
		switch {
		case name == ":" || !strings.Contains(g.short, name):
			p.Unknown = append(p.Unknown, "-"+name)
		case !strings.Contains(g.short, name+":"):
			g.apply(option{name: name})
		case i+1 < len(arg):
			g.apply(option{name: name, value: arg[i+1:], hasValue: true})
			return 0
		case len(next) > 0:
			g.apply(option{name: name, value: next[0], hasValue: true})
			return 1
		default:
			p.usageError("option requires an argument -- '" + name + "'")
		}
	}
	return 0
}

// long reads one long option, which may be shortened, and returns how many of next it took.
func (p *parser) long(g grammar, arg string, next []string) (used int) {
	var o option
	o.spelling, o.value, o.hasValue = strings.Cut(arg[2:], "=")
	spec, ok := matchLongOption(o.spelling, g.long)
	if !ok {
		p.Unknown = append(p.Unknown, arg)
		return 0
	}
	o.name = strings.TrimRight(spec, ":?")
	switch needsValue := strings.HasSuffix(spec, ":"); {
	case o.hasValue && spec == o.name:
		p.usageError("option '--" + o.name + "' doesn't allow an argument")
		return 0
	case needsValue && !o.hasValue && len(next) == 0:
		p.usageError("option '--" + o.name + "' requires an argument")
		return 0
	case needsValue && !o.hasValue:
		o.value, o.hasValue, used = next[0], true, 1
	}
	g.apply(o)
	return used
}

// matchLongOption finds the one long option that prefix stands for. Options after a
// "|" are newer: a prefix that was unique before they came keeps its meaning.
func matchLongOption(prefix, options string) (string, bool) {
	for generation := range strings.SplitSeq(options, "|") {
		var matches []string
		for spec := range strings.FieldsSeq(generation) {
			if strings.HasPrefix(strings.TrimRight(spec, ":?"), prefix) {
				matches = append(matches, spec)
			}
		}
		if len(matches) > 0 {
			return matches[0], len(matches) == 1
		}
	}
	return "", false
}

// matchKeyword returns what a keyword, which may be shortened, stands for.
func matchKeyword[T ~int](p *parser, what, word string, meanings map[string]T) T {
	if meaning, exact := meanings[word]; exact {
		return meaning
	}
	var matches []T
	for keyword, meaning := range meanings {
		if strings.HasPrefix(keyword, word) && !slices.Contains(matches, meaning) {
			matches = append(matches, meaning)
		}
	}
	switch len(matches) {
	case 0:
		p.usageError("invalid argument " + text.Quote(word) + " for '" + what + "'")
	case 1:
		return matches[0]
	default:
		p.usageError("ambiguous argument " + text.Quote(word) + " for '" + what + "'")
	}
	return 0
}

const rmLong = "dir force interactive? one-file-system no-preserve-root preserve-root? " +
	"-presume-input-tty recursive verbose help version"

func (p *parser) rmOption(o option) {
	switch o.name {
	case "d", "dir":
		p.Dir = true
	case "f", "force":
		p.Prompt, p.Force = PromptNever, true
	case "i":
		p.Prompt, p.Force = PromptAlways, false
	case "I":
		p.Prompt, p.Force = PromptOnce, false
	case "interactive":
		p.Prompt = PromptAlways
		if o.hasValue {
			p.Prompt = matchKeyword(p, "--interactive", o.value, map[string]Prompt{
				"never": PromptNever, "no": PromptNever, "none": PromptNever,
				"once": PromptOnce, "always": PromptAlways, "yes": PromptAlways,
			})
		}
		p.Force = p.Force && p.Prompt == PromptNever
	case "r", "R", "recursive":
		p.Recursive = true
	case "x", "one-file-system":
		p.OneFileSystem = true
	case "no-preserve-root":
		if o.spelling != o.name {
			p.usageError("you may not abbreviate the --no-preserve-root option")
		}
		p.NoPreserveRoot = true
	case "preserve-root":
		if o.hasValue && o.value != "all" {
			p.usageError("unrecognized --preserve-root argument: " + text.Quote(o.value))
		}
		p.NoPreserveRoot, p.PreserveAll = false, p.PreserveAll || o.hasValue
	case "-presume-input-tty":
		p.PresumeTTY = true
	case "v", "verbose":
		p.Verbose = true
	case "W":
		// BSD: works on whiteouts, which no plan describes.
		p.Unknown = append(p.Unknown, "-W")
	case "help", "version":
		p.markInfo()
	}
}

func (p *parser) finishRm() {
	if len(p.Operands) == 0 && !p.Force {
		p.usageError("missing operand")
	}
}

const mvLong = "backup? context force interactive no-clobber no-target-directory strip-trailing-slashes " +
	"suffix: target-directory: update? verbose help version | debug exchange no-copy"

func (p *parser) mvOption(o option) {
	switch o.name {
	case "b", "backup":
		p.backup = true
		if o.hasValue {
			p.backupControl = o.value
		}
	case "S", "suffix":
		p.backup, p.hasSuffix, p.Suffix = true, true, o.value
	case "f", "force":
		p.Prompt, p.noClobber = PromptNever, false
	case "i", "interactive":
		p.Prompt, p.noClobber = PromptAlways, false
	case "n", "no-clobber":
		p.Prompt, p.noClobber = PromptNever, true
	case "u", "update":
		p.Update = UpdateOlder
		if o.hasValue {
			p.Recent = true
			p.Update = matchKeyword(p, "--update", o.value, map[string]Update{
				"all": UpdateAll, "older": UpdateOlder, "none": UpdateNone, "none-fail": UpdateNoneFail,
			})
		}
	case "t", "target-directory":
		if p.hasTarget {
			p.usageError("multiple target directories specified")
		}
		p.hasTarget, p.TargetDir = true, o.value
	case "T", "no-target-directory":
		p.NoTargetDir = true
	case "h":
		p.NoFollow = true
	case "strip-trailing-slashes":
		p.StripSlashes = true
	case "v", "verbose":
		p.Verbose = true
	case "debug":
		p.Verbose, p.Recent = true, true
	case "exchange":
		p.Exchange, p.Recent = true, true
	case "no-copy":
		p.NoCopy, p.Recent = true, true
	case "help", "version":
		p.markInfo()
	}
}

func (p *parser) finishMv(getenv func(string) (string, bool)) {
	p.checkMvOperands()
	if p.backup && p.noClobber {
		p.usageError("options --backup and --no-clobber are mutually exclusive")
	}
	if !p.backup {
		return
	}
	what := "backup type"
	if p.backupControl == "" {
		what = "$VERSION_CONTROL"
		p.backupControl, _ = getenv("VERSION_CONTROL")
	}
	p.Backup = BackupExisting
	if p.backupControl != "" {
		p.Backup = matchKeyword(p, what, p.backupControl, map[string]Backup{
			"none": BackupNone, "off": BackupNone, "simple": BackupSimple, "never": BackupSimple,
			"existing": BackupExisting, "nil": BackupExisting, "numbered": BackupNumbered, "t": BackupNumbered,
		})
	}
	if !p.hasSuffix {
		p.Suffix, _ = getenv("SIMPLE_BACKUP_SUFFIX")
	}
	if p.Suffix == "" || strings.Contains(p.Suffix, "/") {
		p.Suffix = "~"
	}
}

func (p *parser) checkMvOperands() {
	if p.noClobber {
		p.Update = UpdateNone
	}
	switch n := len(p.Operands); {
	case n == 0:
		p.usageError("missing file operand")
	case n == 1 && !p.hasTarget:
		p.usageError("missing destination file operand after " + text.Quote(p.Operands[0]))
	case p.NoTargetDir && p.hasTarget:
		p.usageError("cannot combine --target-directory (-t) and --no-target-directory (-T)")
	case p.NoTargetDir && n > 2:
		p.usageError("extra operand " + text.Quote(p.Operands[2]))
	case p.hasTarget && p.TargetDir == "":
		p.usageError("target directory '': No such file or directory")
	}
}
