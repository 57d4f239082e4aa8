package rt

import (
	"container/heap"
	"reflect"
	"sort"
)

// sortingSubstitute is Substitute for the functions that take a sort.Interface or a heap.Interface.
func sortingSubstitute(name string) any {
	switch name {
	case "sort.Sort":
		return func(x any) { sort.Sort(sortable{x}) }
	case "sort.Stable":
		return func(x any) { sort.Stable(sortable{x}) }
	case "sort.IsSorted":
		return func(x any) bool { return sort.IsSorted(sortable{x}) }
	case "sort.Reverse":
		return func(x any) any { return sort.Reverse(sortable{x}) }
	case "heap.Init":
		return func(h any) { heap.Init(sortable{h}) }
	case "heap.Push":
		return func(h, x any) { heap.Push(sortable{h}, x) }
	case "heap.Pop":
		return func(h any) any { return heap.Pop(sortable{h}) }
	case "heap.Remove":
		return func(h any, i int) any { return heap.Remove(sortable{h}, i) }
	case "heap.Fix":
		return func(h any, i int) { heap.Fix(sortable{h}, i) }
	}
	return nil
}

// sortable lets compiled code call the methods of a value that may be boxed.
// The type checker has made sure that it has those that will be called.
type sortable struct{ of any }

func (s sortable) call(method string, arguments ...any) []reflect.Value {
	in := []reflect.Value{reflect.ValueOf(new(Site)), reflect.ValueOf(&s.of).Elem()}
	for _, argument := range arguments {
		if argument == nil {
			in = append(in, reflect.Zero(reflect.TypeFor[any]()))
		} else {
			in = append(in, reflect.ValueOf(argument))
		}
	}
	return Invoke(method, in)
}

func (s sortable) Len() int           { return int(s.call("Len")[0].Int()) }
func (s sortable) Less(i, j int) bool { return s.call("Less", i, j)[0].Bool() }
func (s sortable) Swap(i, j int)      { s.call("Swap", i, j) }
func (s sortable) Push(x any)         { s.call("Push", x) }
func (s sortable) Pop() any           { return s.call("Pop")[0].Interface() }
