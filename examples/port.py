"""The image processor of facebook/dinov2-small, ported to OpenCV as people often do."""

import cv2
import numpy as np

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def mine(image):
    height, width = (round(side * 256 / min(image.shape[:2])) for side in image.shape[:2])
    resized = cv2.resize(image, (width, height), interpolation=cv2.INTER_CUBIC)
    top, left = (height - 224) // 2, (width - 224) // 2
    cropped = resized[top : top + 224, left : left + 224]
    return ((cropped / 255 - MEAN) / STD).transpose(2, 0, 1)
