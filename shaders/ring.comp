#version 450
#extension GL_EXT_buffer_reference : require
// Walks a circular linked list, and reverses it on the way.
layout(local_size_x = 1) in;

layout(buffer_reference) buffer Node;
layout(buffer_reference) buffer Node { Node next; int value; };
layout(binding = 0) writeonly buffer Seen { int seen[]; };
layout(push_constant) uniform Constants { Node last; };

void main() {
    Node previous = last, node = last.next;
    for (uint k = 0; k < seen.length(); k++) {
        seen[k] = node.value;
        Node next = node.next;
        node.next = previous;
        previous = node;
        node = next;
    }
}
