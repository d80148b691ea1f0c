package gateway

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// object is one level of a JSON object, with its values as they were written.
// Keys are in lower case, since some servers ignore case, and nulls are left out.
type object map[string]gjson.Result

// maxFields is more than any object of the protocols has.
const maxFields = 100

// objectOf refuses a repeated key, which the provider might read otherwise than the gateway.
func objectOf(v gjson.Result, what string) (o object, err error) {
	if !v.IsObject() {
		return nil, fmt.Errorf("%s must be a JSON object", what)
	}
	o = object{}
	v.ForEach(func(key, value gjson.Result) bool {
		name := strings.ToLower(strings.ToUpper(key.Str)) // by way of upper case, for the long s
		if _, repeated := o[name]; repeated {
			err = fmt.Errorf("%s has the field %.60q twice", what, name)
		} else if o[name] = value; len(o) > maxFields {
			err = fmt.Errorf("%s has more than %d fields", what, maxFields)
		}
		return err == nil
	})
	maps.DeleteFunc(o, func(_ string, v gjson.Result) bool { return v.Type == gjson.Null })
	return o, err
}

func (o object) has(key string) bool { return o[key].Exists() }

func (o object) set(key, raw string) { o[key] = gjson.Parse(raw) }

func (o object) keys() []string { return slices.Sorted(maps.Keys(o)) }

// encode writes the fields in order. It is JSON if the keys are plain words, as those that pass the checks are.
func (o object) encode() []byte {
	out := []byte{'{'}
	for i, key := range o.keys() {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(strconv.AppendQuote(out, key), ':'), o[key].Raw...)
	}
	return append(out, '}')
}

// each visits the objects of a list, which may be absent.
func each(list gjson.Result, what string, visit func(object) error) (err error) {
	if list.Exists() && !list.IsArray() {
		return fmt.Errorf("expected a list, with %s in each place", what)
	}
	list.ForEach(func(_, v gjson.Result) bool {
		var o object
		if o, err = objectOf(v, what); err == nil {
			err = visit(o)
		}
		return err == nil
	})
	return err
}

// among reports whether word is one of the words in list.
func among(word, list string) bool {
	for known := range strings.FieldsSeq(list) {
		if known == word {
			return true
		}
	}
	return false
}
