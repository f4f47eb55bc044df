package report

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/text"
)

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
