"""Subject detection and tracking, camera motion estimation and crop windows."""
