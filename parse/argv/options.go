package argv

import (
	"strings"

	"github.com/rmguard/rmguard/internal/text"
)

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
