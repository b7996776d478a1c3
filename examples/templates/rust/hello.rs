fn main() {
    println!("rust adds up to {}", (1..=10).sum::<u32>());
}
