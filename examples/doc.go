// Package examples holds only the tests that run the examples in its folders, as their READMEs say to.
package examples
