package run

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func (f *settingsFile) export(name, meaning string) string {
	if !slices.ContainsFunc(f.exports, func(e Export) bool { return e.Name == name }) {
		f.exports = append(f.exports, Export{name, meaning})
	}
	return "${" + name + "}"
}

var (
	// libpq ends the account at the first @, and a MySQL URL at the last.
	postgresAccount  = regexp.MustCompile(`^(\w+://[^:@/]*:)[^@/]+(@)`)
	mysqlAccount     = regexp.MustCompile(`^(\w+://[^:/]*:)[^/]+(@)`)
	urlOption        = regexp.MustCompile(`([?&])([^?&=]*)=[^&]*`)
	secretOption     = regexp.MustCompile(`(?i)password$|token|secret|signature|^(auth|sig|(api|app|access)?[-_]?key)$`)
	unfitForVariable = regexp.MustCompile(`\W`)
)

// location spells a URL, which an engine has accepted, with a variable for each password in it.
func (f *settingsFile) location(side, given string) string {
	scheme, rest, _ := strings.Cut(given, ":")
	if scheme == "sqlite" || scheme == "file" {
		return f.scalar(scheme + ":" + f.path(strings.TrimPrefix(rest, "//")))
	}
	secret := func(what string) string {
		return f.export(strings.ToUpper(side+"_"+what), "the "+side+"'s "+what+", percent-encoded as in a URL")
	}
	account, start := mysqlAccount, ""
	if strings.HasPrefix(scheme, "postgres") {
		account = postgresAccount
	}
	if m := account.FindStringSubmatch(given); m != nil {
		start, given = m[1]+secret("password")+m[2], given[len(m[0]):]
	}
	return strconv.Quote(start + urlOption.ReplaceAllStringFunc(given, func(option string) string {
		name, _, _ := strings.Cut(option, "=")
		if plain, _ := url.PathUnescape(name[1:]); secretOption.MatchString(plain) {
			return name + "=" + secret(unfitForVariable.ReplaceAllString(plain, "_"))
		}
		return option
	}))
}

// headers spells HTTP headers with a variable for each value.
func (f *settingsFile) headers(lines []string) string {
	spelled := make([]string, len(lines))
	for i, line := range lines {
		name, _, _ := strings.Cut(line, ":")
		variable := "HEADER_" + strings.ToUpper(unfitForVariable.ReplaceAllString(name, "_"))
		spelled[i] = strconv.Quote(name + ": " + f.export(variable, "the value of the header "+name))
	}
	return "[" + strings.Join(spelled, ", ") + "]"
}
