// Calls getpid through the 32-bit entry point.
int main(void) {
	long result = 20;
	__asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
	return result <= 0;
}
