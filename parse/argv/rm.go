package argv

import "github.com/rmguard/rmguard/internal/text"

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
