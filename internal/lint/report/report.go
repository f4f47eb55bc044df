// Package report prints the linter's findings.
//
// File names, source lines and messages all hold users' text. Each format
// escapes them so that they cannot pass for anything else in it.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/rmguard/rmguard/internal/lint"
	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/text"
)

// Formats lists the names that Write accepts.
func Formats() []string { return []string{"text", "json", "sarif", "github"} }

// Write prints findings in one of the Formats. Version is rmguard's own.
func Write(w io.Writer, format, version string, findings []rule.Finding) error {
	render := paragraph
	switch format {
	case "json":
		return encode(w, asJSON(findings))
	case "sarif":
		return encode(w, asSARIF(version, findings))
	case "github":
		render = annotation
	}
	var b strings.Builder
	for _, f := range findings {
		b.WriteString(render(f))
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// Summary is one line about a whole run.
func Summary(r lint.Result) string {
	var counts []string
	for _, severity := range []rule.Severity{rule.Error, rule.Warning, rule.Note} {
		if n := r.Count(severity); n > 0 {
			counts = append(counts, text.Plural(int64(n), string(severity)))
		}
	}
	if counts == nil {
		counts = []string{"no findings"}
	}
	if r.Ignored > 0 {
		counts = append(counts, fmt.Sprintf("%d ignored", r.Ignored))
	}
	summary := strings.Join(counts, ", ") + " in " + text.Plural(int64(r.Files), "file")
	if n := r.Unchecked(); n > 0 {
		summary += "; " + text.Plural(int64(n), "file") + " not analysed, in whole or in part"
	}
	return summary
}

func encode[T any](w io.Writer, v T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

type jsonFinding struct {
	File     text.Name     `json:"file"`
	Line     int           `json:"line"`
	Column   int           `json:"column"`
	Rule     rule.Name     `json:"rule"`
	Severity rule.Severity `json:"severity"`
	Message  string        `json:"message"`
	Fix      string        `json:"fix"`
}

func asJSON(findings []rule.Finding) []jsonFinding {
	out := make([]jsonFinding, len(findings))
	for i, f := range findings {
		out[i] = jsonFinding{text.Name(f.File), f.Line, f.Column, f.Rule, f.Severity, text.Safe(f.Message), text.Safe(f.Fix)}
	}
	return out
}

// annotation is a GitHub workflow command.
func annotation(f rule.Finding) string {
	level := string(f.Severity)
	if f.Severity == rule.Note {
		level = "notice"
	}
	property := strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	message := strings.ReplaceAll(text.Safe(f.Message+". "+f.Fix), "%", "%25")
	return fmt.Sprintf("::%s file=%s,line=%d,col=%d,title=rmguard %s::%s\n", level, property.Replace(text.Safe(f.File)), f.Line, f.Column, f.Rule, message)
}

// excerptRadius is how many characters of a long line are shown on each side of the caret.
const excerptRadius = 100

func paragraph(f rule.Finding) string {
	number := strconv.Itoa(f.Line)
	margin := strings.Repeat(" ", len(number))
	before, after := excerpt(f.Source, f.Column)
	return fmt.Sprintf("%s:%d:%d: %s: %s [%s]\n  %s | %s\n  %s | %s^\n  %s = %s\n\n",
		text.Safe(f.File), f.Line, f.Column, f.Severity, text.Safe(f.Message), f.Rule,
		number, before+after,
		margin, strings.Repeat(" ", ansi.StringWidth(before)),
		margin, text.Safe(f.Fix))
}

// excerpt returns the printable text before a column, and from it on.
func excerpt(line string, column int) (before, after string) {
	start := prefixLength(line, column-1-excerptRadius)
	caret := start + prefixLength(line[start:], min(column-1, excerptRadius))
	end := caret + prefixLength(line[caret:], excerptRadius)
	before, after = line[start:caret], line[caret:end]
	if start > 0 {
		before = "..." + before
	}
	if end < len(line) {
		after += "..."
	}
	printable := func(s string) string { return text.Safe(strings.ReplaceAll(s, "\t", "    ")) }
	return printable(before), printable(after)
}

// prefixLength returns the length of the first n characters.
func prefixLength(s string, n int) (length int) {
	for ; n > 0 && length < len(s); n-- {
		_, width := utf8.DecodeRuneInString(s[length:])
		length += width
	}
	return length
}

const sarifSchema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver sarifDriver `json:"driver"`
		} `json:"tool"`
		ColumnKind string        `json:"columnKind"`
		Results    []sarifResult `json:"results"`
	}
	sarifDriver struct {
		Name    string      `json:"name"`
		Version string      `json:"version"`
		Rules   []sarifRule `json:"rules"`
	}
	sarifRule struct {
		ID               rule.Name `json:"id"`
		ShortDescription sarifText `json:"shortDescription"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifResult struct {
		RuleID    rule.Name       `json:"ruleId"`
		RuleIndex int             `json:"ruleIndex"`
		Level     rule.Severity   `json:"level"`
		Message   sarifText       `json:"message"`
		Locations []sarifLocation `json:"locations"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine   int `json:"startLine"`
				StartColumn int `json:"startColumn"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
)

func asSARIF(version string, findings []rule.Finding) sarifLog {
	run := sarifRun{ColumnKind: "unicodeCodePoints", Results: []sarifResult{}}
	driver := sarifDriver{Name: "rmguard", Version: version}
	for _, r := range rule.All() {
		driver.Rules = append(driver.Rules, sarifRule{r.Name, sarifText{r.Summary}})
	}
	for _, f := range findings {
		var at sarifLocation
		at.Physical.Artifact.URI = uri(f.File)
		at.Physical.Region.StartLine, at.Physical.Region.StartColumn = f.Line, f.Column
		// In a SARIF message, [text](target) is a link.
		message := strings.ReplaceAll(text.Safe(f.Message+". "+f.Fix), "](", `\](`)
		index := slices.IndexFunc(driver.Rules, func(r sarifRule) bool { return r.ID == f.Rule })
		run.Results = append(run.Results, sarifResult{f.Rule, index, f.Severity, sarifText{message}, []sarifLocation{at}})
	}
	run.Tool.Driver = driver
	return sarifLog{sarifSchema, "2.1.0", []sarifRun{run}}
}

// uri percent-encodes a path. A relative one stays relative, which is how code hosts find the file.
func uri(file string) string {
	// Of net/url's escapes, only that for queries leaves no reserved character.
	escaped := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(strings.TrimPrefix(file, "./")))
	if path.IsAbs(file) {
		return "file://" + escaped
	}
	return escaped
}
