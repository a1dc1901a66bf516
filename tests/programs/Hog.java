import java.util.ArrayList;
import java.util.List;

/** Hog MEGABYTES [THREADS]: holds that much of the heap, in that many waiting threads. */
public class Hog {
    public static void main(String[] arguments) throws Exception {
        List<byte[]> held = new ArrayList<>();
        for (int i = 0; i < Integer.parseInt(arguments[0]) * 4; i++) held.add(new byte[1 << 18]);
        for (int i = 0; arguments.length > 1 && i < Integer.parseInt(arguments[1]); i++) {
            Thread thread = new Thread(() -> java.util.concurrent.locks.LockSupport.park());
            thread.setDaemon(true);
            thread.start();
        }
    }
}
