package main

import "fmt"

func main() {
	sum := 0
	for n := 1; n <= 10; n++ {
		sum += n
	}
	fmt.Println("go adds up to", sum)
}
