import java.util.stream.IntStream;

public class Hello {
    public static void main(String[] arguments) {
        System.out.println("java adds up to " + IntStream.rangeClosed(1, 10).sum());
    }
}
