/* Writes scan.bin to standard output, on a little-endian machine: cc write_scan.c && ./a.out */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

int main(void) {
    const float z[] = {0.125f, 0.625f, NAN, 0.5f, 0.0625f};
    const char *header =
        "{\"version\":1,\"stream\":\"gasket\",\"part_id\":\"A17/0042\","
        "\"measured_at\":\"2025-03-14T09:26:53Z\",\"tags\":{\"cavity\":3,\"lot\":\"A17\"},"
        "\"x0\":0,\"dx\":0.5,\"arrays\":[{\"name\":\"z\",\"type\":\"float32\",\"shape\":[5]}]}";
    const uint32_t length = (uint32_t)strlen(header);

    /* On Windows, write to a file opened with "wb" instead. */
    fwrite("\x89VSB", 1, 4, stdout);
    fwrite(&length, sizeof length, 1, stdout);
    fwrite(header, 1, length, stdout);
    fwrite(z, sizeof z, 1, stdout);
    return 0;
}
