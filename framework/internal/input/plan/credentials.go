package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/skewwalk/skewwalk/framework/internal/secrets"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

const hiddenPrefix = "SKEWWALK_HIDDEN_"

var (
	// hiddenValue stands, in a saved plan, for what that variable must give again.
	hiddenValue = regexp.MustCompile(`\$\{(` + hiddenPrefix + `\d+)\}`)
	// assignment is one KEY=VALUE of Helm's --set.
	assignment = regexp.MustCompile(`([^=,]+)=(\{[^}]*\}|(?:\\.|[^,\\])*)`)
	// freeFields may hold a credential anywhere. The other fields can do so only in a URL.
	freeFields = []string{"setup", "exec", "checks", "addons", "flags", "flagsAt", "patches", "path", "result", "reason"}
)

// assignments matches, for each field that holds some, one of them. A Template's parameter is the whole text.
var assignments = map[string]*regexp.Regexp{setField: assignment, "parameters": regexp.MustCompile(`(?s)^[^=]+=.*`)}

const setField = "set"

func mayHoldCredential(field, text string) bool {
	return slices.Contains(freeFields, field) || strings.Contains(text, "://")
}

// rewritten returns a copy in which each text has passed through change, in a fixed order.
func (p Plan) rewritten(change func(field, text string) string) Plan {
	rewrite(reflect.ValueOf(&p).Elem(), "", change)
	return p
}

func rewrite(v reflect.Value, field string, change func(field, text string) string) {
	copyOf := func(v reflect.Value) reflect.Value {
		own := reflect.New(v.Type()).Elem()
		own.Set(v)
		rewrite(own, field, change)
		return own
	}
	switch kind := v.Kind(); {
	case v.IsZero() || !v.CanSet():
	case kind == reflect.String:
		v.SetString(change(field, v.String()))
	case kind == reflect.Pointer:
		v.Set(copyOf(v.Elem()).Addr())
	case kind == reflect.Slice:
		items := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		for n := range v.Len() {
			items.Index(n).Set(copyOf(v.Index(n)))
		}
		v.Set(items)
	case kind == reflect.Map:
		items, keys := reflect.MakeMap(v.Type()), v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		for _, key := range keys {
			items.SetMapIndex(key, copyOf(v.MapIndex(key)))
		}
		v.Set(items)
	case kind == reflect.Struct:
		for n := range v.NumField() {
			name, _, _ := strings.Cut(v.Type().Field(n).Tag.Get("yaml"), ",")
			rewrite(v.Field(n), name, change)
		}
	}
}

// replaceValues replaces the value of each assignment in a field.
func replaceValues(field, text string, with func(key, value string) string) string {
	return assignments[field].ReplaceAllStringFunc(text, func(pair string) string {
		key, value, _ := strings.Cut(pair, "=")
		return key + "=" + with(key, value)
	})
}

// LearnCredentials adds those in the plan to a set.
func (p Plan) LearnCredentials(known *secrets.Set) {
	p.rewritten(func(field, text string) string {
		if assignments[field] != nil {
			replaceValues(field, text, func(key, value string) string { known.LearnSetting(key, value); return "" })
		} else if mayHoldCredential(field, text) {
			known.LearnInput(text)
		}
		return text
	})
}

func (p Plan) withoutCredentials(known *secrets.Set) Plan {
	numbers := map[string]int{}
	hide := func(value string) string {
		numbers[value] = cmp.Or(numbers[value], len(numbers)+1)
		return fmt.Sprintf("${%s%d}", hiddenPrefix, numbers[value])
	}
	return p.rewritten(func(field, text string) string {
		switch {
		case assignments[field] != nil:
			return replaceValues(field, text, func(key, value string) string {
				if secrets.IsSetting(key, value) {
					return value
				}
				return hide(value)
			})
		case mayHoldCredential(field, text):
			return known.ReplaceInInput(text, hide)
		}
		return text
	})
}

// hiddenValues has a line for each variable that the plan names, with the text before it.
func (p Plan) hiddenValues() (lines []string) {
	const mostShown = 60
	seen := map[string]bool{}
	p.rewritten(func(field, text string) string {
		for _, match := range hiddenValue.FindAllStringSubmatchIndex(text, -1) {
			name := text[match[2]:match[3]]
			before := strings.Join(strings.Fields(hiddenValue.ReplaceAllString(text[:match[0]], "...")), " ")
			if !seen[name] {
				before = strings.ToValidUTF8(before[max(0, len(before)-mostShown):], "")
				seen[name], lines = true, append(lines, fmt.Sprintf("%s (in %s, after %q)", name, field, before))
			}
		}
		return text
	})
	return lines
}

// FillHidden gives a saved plan its credentials again, from the environment.
func (p *Plan) FillHidden(known *secrets.Set) error {
	*p = p.rewritten(func(_, text string) string {
		return hiddenValue.ReplaceAllStringFunc(text, func(placeholder string) string {
			value, isSet := os.LookupEnv(strings.Trim(placeholder, "${}"))
			if !isSet {
				return placeholder
			}
			known.LearnSetting("", value)
			return value
		})
	})
	if missing := p.hiddenValues(); len(missing) > 0 {
		return fmt.Errorf("the plan was saved without values that may be credentials. Give them again in these variables:\n%s",
			textutil.Indent(strings.Join(missing, "\n"), "  "))
	}
	return nil
}

// AddSet adds a --set. It gives again what a saved plan has left out of the same key.
func (c *Chart) AddSet(text string) {
	given := map[string]string{}
	replaceValues(setField, text, func(key, value string) string { given[key] = value; return "" })
	for n, earlier := range c.Set {
		c.Set[n] = replaceValues(setField, earlier, func(key, value string) string {
			if again, isGiven := given[key]; isGiven && hiddenValue.MatchString(value) {
				return again
			}
			return value
		})
	}
	c.Set = append(c.Set, text)
}

var urlAccount = regexp.MustCompile(`://[^\s/]*@`)

// Repeats reports whether the plan is a saved one, but for what was left out of that.
func (p Plan) Repeats(saved Plan) bool {
	var texts [2][]string
	var rest [2][]byte
	for n, plan := range []Plan{p, saved} {
		rest[n], _ = yaml.Marshal(plan.rewritten(func(field, text string) string { // Every plan can be written.
			if field != "-" { // It is not saved.
				texts[n] = append(texts[n], urlAccount.ReplaceAllString(text, "://"))
			}
			return "text"
		}))
	}
	return bytes.Equal(rest[0], rest[1]) && slices.EqualFunc(texts[0], texts[1], func(given, saved string) bool {
		parts := hiddenValue.Split(saved, -1)
		for n := range parts {
			parts[n] = regexp.QuoteMeta(parts[n])
		}
		matches, _ := regexp.MatchString("(?s)^"+strings.Join(parts, ".*")+"$", given) // A text that is no UTF-8 differs.
		return matches
	})
}
