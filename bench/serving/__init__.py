"""A node from JPEG to boxes: what each protocol costs, and its rate beside an OpenVINO server."""
