package yamlform

import "strings"

// suggest returns a hint for a word that is none of the given ones.
func suggest(typed string, words []string) string {
	if near := nearest(typed, words); near != "" {
		return `did you mean "` + near + `"?`
	}
	if len(words) == 1 {
		return "use " + words[0]
	}
	return "use " + strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}

// nearest returns the word that typed is most likely a slip for, or "".
func nearest(typed string, words []string) string {
	const longest = 40
	if len(typed) > longest {
		return ""
	}
	typed = strings.ToLower(typed)
	best, least := "", min(len(typed)/3+1, 3)+1
	for _, w := range words {
		d := editDistance(typed, w)
		if len(typed) >= 3 && (strings.HasPrefix(typed, w) || strings.HasPrefix(w, typed)) {
			d = min(d, 2)
		}
		if d < least {
			best, least = w, d
		}
	}
	return best
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
