package text

import "github.com/hbollon/go-edlib"

// EditDistance counts the typing slips between two words: a character added, dropped or
// changed, or two neighbours swapped.
func EditDistance(a, b string) int { return edlib.OSADamerauLevenshteinDistance(a, b) }
